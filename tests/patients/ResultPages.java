// flags: -XX:+UseG1GC -Xms128m -Xmx128m -XX:G1HeapRegionSize=1m
// cause: humongous-allocation
import java.util.TreeMap;

/** A query service: every query fills one page of row references from an index and drops it. */
public class ResultPages {
    static final int PAGE_ROWS = Integer.getInteger("page.rows", 140_000);
    static final TreeMap<Integer, Integer> index = new TreeMap<>();
    static Object[] lastPage;

    static Object[] newPage() {
        return new Object[PAGE_ROWS]; // guilty
    }

    static int query(int id) {
        lastPage = newPage();
        for (int row = 0; row < 8; row++) {
            lastPage[row] = index.get((id * 131 + row) % index.size());
        }
        return (Integer) lastPage[7];
    }

    public static void main(String[] args) {
        for (int key = 0; key < 400_000; key++) {
            index.put(key, key % 100);
        }
        long sum = 0;
        for (int id = 0; id < 1_500; id++) {
            sum += query(id);
        }
        System.out.println("found " + sum);
    }
}
