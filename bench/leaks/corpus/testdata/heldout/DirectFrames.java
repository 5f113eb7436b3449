import java.nio.ByteBuffer;
import java.util.zip.CRC32;

/** Healthy: a direct buffer for each frame, which only a collection frees. */
public final class DirectFrames {
  public static void main(String[] args) throws Exception {
    CRC32 sum = new CRC32();
    Pace.run(Double.parseDouble(args[0]), 40, n -> sum.update(ByteBuffer.allocateDirect(48 << 10).putInt(0, n)));
  }
}
