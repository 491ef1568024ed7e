import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.delta.DeltaLog;

/** Runs one SQL statement for each line of input, and answers each with one line. */
public class SparkSql {
  public static void main(String[] args) throws Exception {
    SparkSession spark = SparkSession.builder().getOrCreate();
    spark.sparkContext().setLogLevel("ERROR");
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String sql; (sql = input.readLine()) != null; ) {
      try {
        if (sql.equals("FORGET")) {
          DeltaLog.clearCache();
          System.out.println("rows []");
        } else {
          System.out.println("rows [" + String.join(",", spark.sql(sql).toJSON().collectAsList()) + "]");
        }
      } catch (Exception error) {
        System.out.println("error " + error.toString().replace('\n', ' '));
      }
    }
    spark.stop();
  }
}
