// flags: -XX:+UseParallelGC -Xms128m -Xmx128m
// cause: explicit-gc
import java.util.ArrayList;
import java.util.List;

/** A reporting service that writes spreadsheets through a small library. */
public class SheetExport {
    /** Stands for a third-party library whose source the service's author has never read. */
    static final class Workbook implements AutoCloseable {
        private static final boolean TIDY = !Boolean.getBoolean("workbook.untidy");
        private final List<byte[]> rows = new ArrayList<>();

        void addRow(int value) {
            byte[] row = new byte[256];
            row[0] = (byte) value;
            rows.add(row);
        }

        long total() {
            long total = 0;
            for (byte[] row : rows) {
                total += row[0] & 0xff;
            }
            return total;
        }

        @Override
        public void close() {
            rows.clear();
            if (TIDY) {
                System.gc(); // guilty
            }
        }
    }

    static long export(int report) {
        try (Workbook book = new Workbook()) {
            for (int row = 0; row < 4_000; row++) {
                book.addRow(report + row);
            }
            return book.total();
        }
    }

    public static void main(String[] args) {
        long sum = 0;
        for (int report = 0; report < 60; report++) {
            sum += export(report);
        }
        System.out.println("exported " + sum);
    }
}
