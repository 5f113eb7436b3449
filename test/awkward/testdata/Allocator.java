import java.lang.management.ManagementFactory;

/** Keeps 32 MiB, prints what it can see of its own start, and stays for as many seconds as it is told. */
public class Allocator {
    static final byte[][] kept = new byte[512][];

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < kept.length; i++) kept[i] = new byte[64 << 10];
        System.out.println("options " + ManagementFactory.getRuntimeMXBean().getInputArguments());
        System.out.println(System.getenv("JAVA_TOOL_OPTIONS"));
        if (args != null && args.length > 0) Thread.sleep(1000 * Long.parseLong(args[0]));
        System.out.println("threads " + Thread.activeCount());
    }
}
