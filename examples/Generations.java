import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.util.ArrayList;
import java.util.List;

/** Shows where objects live at each stage of their lives. Run it with {@code -Xmx64m -Xmn20m -Xlog:gc}. */
public class Generations {
    private static final int KB = 1024;

    static byte[] garbage;

    public static void main(String[] arguments) {
        System.gc();
        List<byte[]> kept = new ArrayList<>();

        show("Short-lived objects die in eden, and cost nothing to collect", () -> churn(48));
        show("New objects are born in eden", () -> keep(kept, 512));
        show("A minor collection copies the live ones to a survivor space", () -> churn(16));
        show("More live objects than that space holds are promoted to the old generation", () -> {
            keep(kept, 24 * KB);
            churn(16);
        });
        show("Minor collections do not free them when they die", () -> {
            kept.clear();
            churn(16);
        });
        show("A full collection does", System::gc);
    }

    private static void keep(List<byte[]> kept, int kilobytes) {
        for (int i = 0; i < kilobytes; i++) {
            kept.add(new byte[KB]);
        }
    }

    private static void churn(int megabytes) {
        for (int i = 0; i < megabytes * KB; i++) {
            garbage = new byte[KB];
        }
    }

    private static void show(String title, Runnable step) {
        System.out.println("\n== " + title);
        step.run();
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getType() == MemoryType.HEAP) {
                long used = pool.getUsage().getUsed() / KB;
                System.out.printf("   %-18s %6d KB %s%n", pool.getName(), used, "#".repeat((int) (used + 511) / 512));
            }
        }
    }
}
