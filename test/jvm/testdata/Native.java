import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;
import sun.misc.Unsafe;

/** Allocates known amounts of native memory, on Java 8 or later. It obeys lines as Subject does. */
public class Native {
    static final int MIB = 1 << 20;
    static final List<Object> kept = new ArrayList<>();
    static final long[] blocks = new long[1 << 10];
    static Unsafe unsafe;

    static void direct(int mebibytes) {
        for (int i = 0; i < mebibytes; i++) kept.add(ByteBuffer.allocateDirect(MIB)); // planted: direct
    }

    static long inlined(int bytes) {
        return unsafe.allocateMemory(bytes); // planted: inlined
    }

    static long hot(int bytes) {
        return inlined(bytes); // planted: hot
    }

    /** It first calls hot often enough for both compilers. */
    static void compiled(int mebibytes) {
        for (int i = 0; i < 200_000; i++) unsafe.freeMemory(hot(8));
        for (int i = 0; i < mebibytes; i++) blocks[i] = hot(MIB);
    }

    static void release(int mebibytes) {
        for (int i = 0; i < mebibytes; i++) unsafe.freeMemory(blocks[i]);
    }

    /** zlib takes a little over 256 KiB for each. */
    static void deflaters(int count) {
        for (int i = 0; i < count; i++) kept.add(new Deflater()); // planted: deflaters
    }

    static void arena(int mebibytes) throws Exception {
        Class<?> type = Class.forName("java.lang.foreign.Arena");
        Object arena = type.getMethod("global").invoke(null);
        type.getMethod("allocate", long.class).invoke(arena, (long) mebibytes * MIB); // planted: arena
    }

    static class Step {
        void take() {}
    }

    /** Loading it deoptimizes the running code that has assumed that Step has no subclass. */
    static class Surprise extends Step {
        @Override
        void take() {}
    }

    static void load(int mebibytes) throws Exception {
        if (mebibytes == 0) return;
        kept.add(Class.forName("Native$Surprise").getDeclaredConstructor().newInstance());
        kept.add(ByteBuffer.allocateDirect(mebibytes * MIB));
    }

    static void assuming(Step step, int mebibytes) throws Exception {
        step.take();
        load(mebibytes); // planted: assuming
    }

    static void deoptimized(int mebibytes) throws Exception {
        Step step = new Step();
        for (int i = 0; i < 50_000; i++) assuming(step, 0);
        assuming(step, mebibytes);
    }

    static long pool() {
        for (BufferPoolMXBean pool : ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class)) {
            if (pool.getName().equals("direct")) return pool.getMemoryUsed();
        }
        return -1;
    }

    static Object obey(String command, int n) throws Exception {
        switch (command) {
            case "direct": direct(n); break;
            case "compiled": compiled(n); break;
            case "release": release(n); break;
            case "deflaters": deflaters(n); break;
            case "arena": arena(n); break;
            case "deoptimized": deoptimized(n); break;
            case "drop": kept.clear(); break;
            case "gc": System.gc(); break;
            case "pool": return pool();
            default: throw new IllegalArgumentException(command);
        }
        return "done";
    }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        System.out.println(new java.io.File("/proc/self").getCanonicalFile().getName());
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(obey(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 0));
        }
    }
}
