// flags: -XX:+UseG1GC -Xms64m -Xmx64m -Xmn40m -XX:-G1UseAdaptiveIHOP -XX:InitiatingHeapOccupancyPercent=95
// cause: evacuation-failure
import java.util.*;

/** A sliding window is alive at each collection, with too few free regions to copy it into. */
public class Window {
    static final ArrayDeque<byte[]> waiting = new ArrayDeque<>(12_000 + 2);
    static byte[] scratch;

    public static void main(String[] args) {
        for (int i = 0; i < 400_000; i++) {
            scratch = new byte[1_000];
            waiting.addLast(new byte[2_000]); // guilty
            if (waiting.size() > 12_000) waiting.removeFirst();
        }
    }
}
