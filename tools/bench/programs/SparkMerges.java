import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.util.ArrayList;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.sql.SparkSession;

/** One MERGE for each file, all at once, into a new Iceberg table. One that fails is run again. */
public class SparkMerges {
  static final String COLUMNS = "id long, shop long, version long, ts timestamp, amount double, note string";
  static final int MAX_FAILURES = 200;

  public static void main(String[] args) throws Exception {
    JsonNode job = new ObjectMapper().readTree(new File(args[0]));
    var spark = SparkSession.builder().getOrCreate();
    var table = "rest." + job.get("name").asText();
    var isPartitioned = !job.get("partitionBy").isEmpty();
    var properties = new StringBuilder("'format-version' = '2'");
    for (var each : job.get("properties").properties())
      properties.append(", '%s' = '%s'".formatted(each.getKey(), each.getValue().asText()));
    spark.sql("create namespace if not exists rest.bench");
    spark.sql("create table %s (%s) using iceberg %s location '%s' tblproperties (%s)".formatted(
        table, COLUMNS, isPartitioned ? "partitioned by (shop)" : "", job.get("location").asText(), properties));
    var merge = "merge into " + table + " t using %s s on s.id = t.id %s"
        + " when matched then update set * when not matched then insert *";
    spark.read().schema(COLUMNS).option("header", true).csv(job.get("base").asText()).createTempView("base");
    spark.sql(merge.formatted("base", ""));

    var failures = new AtomicInteger();
    var merges = new ArrayList<Callable<Object>>();
    for (var file : job.get("files")) {
      var view = "writer" + merges.size();
      // Naming its partition is what lets the merges pass each other.
      var statement = merge.formatted(view, isPartitioned ? "and t.shop = " + merges.size() : "");
      spark.read().schema(COLUMNS).option("header", true).csv(file.asText()).createTempView(view);
      merges.add(() -> {
        while (true) {
          try {
            return spark.sql(statement);
          } catch (Exception failure) {
            if (failures.incrementAndGet() > MAX_FAILURES) throw failure;
          }
        }
      });
    }
    long started = System.nanoTime();
    try {
      for (var each : Executors.newFixedThreadPool(merges.size()).invokeAll(merges)) each.get();
    } catch (Exception failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    System.out.println("{\"seconds\":" + (System.nanoTime() - started) / 1e9 + ",\"failures\":" + failures + "}");
    Runtime.getRuntime().halt(0);
  }
}
