import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.functions.from_json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.DataType;

/** Structured Streaming from Kafka into Delta, until the topic is drained. */
public class SparkDrain {
  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    JsonNode job = json.readTree(new File(args[0]));
    // An Avro body follows the registry's five bytes.
    Column decoded = job.has("avroSchema")
        ? org.apache.spark.sql.avro.functions.from_avro(expr("substring(value, 6)"), job.get("avroSchema").asText())
        : from_json(col("value").cast("string"), DataType.fromDDL(job.get("schema").asText()));
    SparkSession.builder().getOrCreate()
        .readStream()
        .format("kafka")
        .option("kafka.bootstrap.servers", job.get("brokers").asText())
        .option("kafka.max.poll.records", 5000)
        .option("kafka.receive.buffer.bytes", -1)
        .option("subscribe", job.get("topic").asText())
        .option("startingOffsets", "earliest")
        .option("maxOffsetsPerTrigger", job.get("recordsPerBatch").asLong())
        .load()
        .withColumn("decoded", decoded)
        .selectExpr("decoded.*", "topic as _kafka_topic", "partition as _kafka_partition",
            "offset as _kafka_offset", "timestamp as _kafka_timestamp")
        .writeStream()
        .format("delta")
        .partitionBy(json.treeToValue(job.get("partitionBy"), String[].class))
        .option("checkpointLocation", job.get("checkpoint").asText())
        .trigger(Trigger.AvailableNow())
        .start(job.get("location").asText())
        .awaitTermination();
    // Everything is committed, and an orderly shutdown would only add to this peer's time.
    Runtime.getRuntime().halt(0);
  }
}
