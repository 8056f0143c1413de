// flags: -XX:+UseConcMarkSweepGC -Xms72m -Xmx72m -Xmn8m -XX:MaxTenuringThreshold=0 -XX:CMSInitiatingOccupancyFraction=30 -XX:+UseCMSInitiatingOccupancyOnly -XX:CMSWaitDuration=5
// cause: cms-fragmentation
import java.util.*;

/** Small lasting objects pepper the old generation, and then a large one needs room in one piece. */
public class Segments {
    static final byte[][] kept = new byte[2_000][];
    static List<byte[]> batch;
    static byte[] segment;

    public static void main(String[] args) throws InterruptedException {
        for (int round = 0; round < 6; round++) {
            batch = new ArrayList<>();
            for (int i = 0; i < 56_000; i++) {
                batch.add(new byte[1_000]);
                if (i % 28 == 0) kept[i / 28] = new byte[16];
            }
            batch = null;
            Thread.sleep(150);
            segment = new byte[20_000_000]; // guilty
            segment = null;
            Thread.sleep(150);
        }
    }
}
