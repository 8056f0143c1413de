// flags: -XX:+UseConcMarkSweepGC -Xms64m -Xmx64m -Xmn16m -XX:CMSInitiatingOccupancyFraction=98 -XX:+UseCMSInitiatingOccupancyOnly
// cause: cms-late-start
import java.util.*;

/** Entries die in middle age, and cycles start when the old generation is all but full. */
public class Journal {
    static final ArrayDeque<byte[]> waiting = new ArrayDeque<>(6_000 + 2);
    static byte[] scratch;

    public static void main(String[] args) {
        for (int i = 0; i < 300_000; i++) {
            scratch = new byte[4_000];
            waiting.addLast(new byte[2_000]); // guilty
            if (waiting.size() > 6_000) waiting.removeFirst();
        }
    }
}
