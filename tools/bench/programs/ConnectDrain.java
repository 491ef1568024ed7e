import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.FileWriter;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.kafka.connect.cli.ConnectStandalone;

/** Creates an Iceberg table, and runs a standalone Connect worker until the table holds the whole topic. */
public class ConnectDrain {
  static final long POLL_MS = 500;
  static final long MAX_WAIT_FOR_ROWS_MS = 180_000;

  public static void main(String[] args) throws Exception {
    JsonNode job = new ObjectMapper().readTree(new File(args[0]));
    Table table = createTable(job);
    String[] files = {save(job, "worker", args[0]), save(job, "connector", args[0])};
    new Thread(() -> ConnectStandalone.main(files)).start();

    long rows = 0;
    for (long waitedMs = 0; rows < job.get("records").asLong(); waitedMs += POLL_MS) {
      if (waitedMs > MAX_WAIT_FOR_ROWS_MS) {
        System.err.println("The sink has stalled at " + rows + " rows");
        Runtime.getRuntime().halt(1);
      }
      Thread.sleep(POLL_MS);
      table.refresh();
      Snapshot newest = table.currentSnapshot();
      long total = newest == null ? 0 : Long.parseLong(newest.summary().get("total-records"));
      if (total > rows) waitedMs = 0;
      rows = total;
    }
    // Everything is committed, and an orderly shutdown would only add to this peer's time.
    Runtime.getRuntime().halt(0);
  }

  static Table createTable(JsonNode job) {
    Schema schema = SchemaParser.fromJson(job.get("schema").asText());
    PartitionSpec.Builder spec = PartitionSpec.builderFor(schema);
    job.get("partitionBy").forEach(name -> spec.identity(name.asText()));
    // "iceberg" is the name that the sink gives its catalog.
    return CatalogUtil.buildIcebergCatalog("iceberg", mapOf(job.get("catalog")), null)
        .buildTable(TableIdentifier.parse(job.get("connector").get("iceberg.tables").asText()), schema)
        .withLocation(job.get("location").asText())
        .withPartitionSpec(spec.build())
        .withProperty("write.parquet.compression-codec", job.get("compression").asText())
        .create();
  }

  static String save(JsonNode job, String part, String besidePath) throws Exception {
    String path = besidePath + "." + part + ".properties";
    Properties properties = new Properties();
    properties.putAll(mapOf(job.get(part)));
    try (FileWriter writer = new FileWriter(path)) {
      properties.store(writer, null);
    }
    return path;
  }

  static Map<String, String> mapOf(JsonNode object) {
    Map<String, String> map = new HashMap<>();
    object.properties().forEach(entry -> map.put(entry.getKey(), entry.getValue().asText()));
    return map;
  }
}
