import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Holds 150 MiB of direct buffers and 50 MiB of objects, says "ready", and waits for standard input to close. */
public class Orders {
    static final List<ByteBuffer> POOL = new ArrayList<>();
    static final Map<Integer, long[]> ORDERS = new HashMap<>();

    static void fillPool() {
        for (int i = 0; i < 150; i++) POOL.add(ByteBuffer.allocateDirect(1 << 20));
    }

    static void loadOrders() {
        for (int id = 0; id < 50_000; id++) ORDERS.put(id, new long[128]);
    }

    public static void main(String[] args) throws Exception {
        fillPool();
        loadOrders();
        System.out.println("ready");
        System.in.read();
    }
}
