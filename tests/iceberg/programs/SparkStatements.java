import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;

/** Runs each line of a file, and writes the result of line N as Parquet to the folder N beside it. */
public class SparkStatements {
  public static void main(String[] args) throws Exception {
    var spark = SparkSession.builder().getOrCreate();
    spark.sparkContext().setLogLevel("ERROR");
    var file = Path.of(args[0]);
    int line = 0;
    for (var statement : Files.readAllLines(file)) {
      var result = spark.sql(statement);
      var folder = file.resolveSibling(String.valueOf(line++));
      if (result.columns().length > 0) result.coalesce(1).write().parquet(folder.toString());
    }
    spark.stop();
  }
}
