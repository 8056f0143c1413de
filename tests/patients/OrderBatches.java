// flags: -XX:+UseSerialGC -Xms28m -Xmx28m -Xmn20m -XX:SurvivorRatio=8
// cause: dynamic-tenuring
// held by: static OrderBatches.unsettled -> java.util.ArrayDeque -> java.lang.Object[] -> byte[]
import java.util.ArrayDeque;

/** An order service: each order waits in a queue for a while and is then settled. */
public class OrderBatches {
    static final int ORDERS = 140_000;
    static final int WAITING = 1_650;
    static final ArrayDeque<byte[]> unsettled = new ArrayDeque<>(4096);
    static byte[] lastRequest;

    static byte[] receive(int id) {
        byte[] request = new byte[14_000];
        request[id % request.length] = (byte) id;
        return request;
    }

    static byte[] accept(byte[] request, int id) {
        byte[] order = new byte[1_024]; // guilty
        order[0] = request[id % request.length];
        return order;
    }

    public static void main(String[] args) {
        long settled = 0;
        for (int id = 0; id < ORDERS; id++) {
            lastRequest = receive(id);
            unsettled.addLast(accept(lastRequest, id));
            if (unsettled.size() > WAITING) {
                settled += unsettled.removeFirst()[0] & 0xff;
            }
        }
        System.out.println("settled " + settled);
    }
}
