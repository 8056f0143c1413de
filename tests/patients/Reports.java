// flags: -XX:+UseSerialGC -Xms50m -Xmx50m -Xmn30m -XX:SurvivorRatio=28
// cause: promotion-failure
import java.util.*;

/** Quiet stretches teach the collector to expect little, and then a report is alive all at once. */
public class Reports {
    static byte[] request;
    static List<byte[]> report;

    public static void main(String[] args) {
        for (int round = 0; round < 16; round++) {
            for (int i = 0; i < 60_000; i++) request = new byte[8_000];
            report = new ArrayList<>(8192);
            for (int row = 0; row < 6_000; row++) report.add(new byte[2_000]); // guilty
            for (int i = 0; i < 4_000; i++) request = new byte[8_000];
            report = null;
        }
    }
}
