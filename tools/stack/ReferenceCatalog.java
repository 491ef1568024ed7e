import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/**
 * Iceberg's own REST servlet over its JDBC catalog, on a free loopback port. The arguments are a scratch folder,
 * the warehouse, and the S3 endpoint.
 */
public class ReferenceCatalog {
  public static void main(String[] args) throws Exception {
    var catalog = new JdbcCatalog();
    catalog.setConf(new Configuration());
    catalog.initialize("reference", Map.of(
        "uri", "jdbc:sqlite:" + args[0] + "/catalog.db",
        "warehouse", args[1],
        "io-impl", "org.apache.iceberg.io.ResolvingFileIO",
        "s3.endpoint", args[2],
        "s3.path-style-access", "true",
        "clients", "1",
        "jdbc.strict-mode", "true",
        "jdbc.schema-version", "V1"));

    var context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
    // The levels of a namespace are joined by a control character.
    server.getConnectors()[0].getConnectionFactory(HttpConnectionFactory.class).getHttpConfiguration()
        .setUriCompliance(UriCompliance.DEFAULT.with("namespaces", UriCompliance.Violation.SUSPICIOUS_PATH_CHARACTERS));
    server.setHandler(context);
    server.start();
    System.out.println("listening on http://127.0.0.1:" + server.getURI().getPort());
    server.join();
  }
}
