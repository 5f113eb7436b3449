import com.sun.net.httpserver.HttpServer;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;

/** Healthy: the JDK's HTTP server, and a client. */
public final class RestService {
  public static void main(String[] args) throws Exception {
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0), 0);
    server.createContext("/", exchange -> {
      byte[] body = exchange.getRequestURI().getPath().repeat(300).getBytes();
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
    server.start();
    Pace.run(Double.parseDouble(args[0]), 20, n -> {
      try (InputStream reply = URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/item/" + n).toURL().openStream()) {
        reply.readAllBytes();
      }
    });
    server.stop(0);
  }
}
