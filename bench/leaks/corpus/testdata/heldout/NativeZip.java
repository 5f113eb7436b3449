import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/** Leaks: one connection in ten stays registered, with its Deflater and so with zlib's memory. */
public final class NativeZip {
  private static final List<Deflater> OPEN = new ArrayList<>();

  public static void main(String[] args) throws Exception {
    Pace.run(Double.parseDouble(args[0]), 60, n -> {
      Deflater deflater = new Deflater();
      deflater.setInput(("reply " + n).repeat(2000).getBytes());
      deflater.finish();
      deflater.deflate(new byte[4096]);
      if (n % 10 == 0) OPEN.add(deflater);
      else deflater.end();
    });
  }
}
