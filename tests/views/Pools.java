import com.sun.management.GarbageCollectionNotificationInfo;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryUsage;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import javax.management.Notification;
import javax.management.NotificationEmitter;
import javax.management.openmbean.CompositeData;

/** Churns the whole heap with objects of all sizes, and prints what the beans say before and after each collection. */
public class Pools {
    static final CountDownLatch done = new CountDownLatch(1);

    static List<Long> used(Map<String, MemoryUsage> pools) {
        return List.of("Eden", "Survivor", "Old|Tenured").stream()
                .map(kind -> pools.keySet().stream().filter(name -> name.matches(".*(" + kind + ").*")).findAny().get())
                .map(name -> pools.get(name).getUsed())
                .toList();
    }

    static synchronized void report(Notification notification, Object unused) {
        var info = GarbageCollectionNotificationInfo.from((CompositeData) notification.getUserData());
        // A whole concurrent cycle begins and ends while the program runs, when no map is taken.
        if (done.getCount() > 0 && !info.getGcCause().matches("No GC|CMS.*")) {
            System.out.println("before " + used(info.getGcInfo().getMemoryUsageBeforeGc()));
            System.out.println("after " + used(info.getGcInfo().getMemoryUsageAfterGc()));
        }
        if (info.getGcCause().equals("System.gc()")) done.countDown();
    }

    public static void main(String[] args) throws InterruptedException {
        for (var bean : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) bean).addNotificationListener(Pools::report, null, null);
        }
        var random = new Random(1);
        byte[][] small = new byte[20_000][], large = new byte[3][];
        for (int i = 0; i < 400_000; i++) {
            small[random.nextInt(small.length)] = new byte[random.nextInt(1000)];
            if (i % 20_000 == 0) large[random.nextInt(large.length)] = new byte[600_000 + i];
        }
        System.gc();
        done.await();
    }
}
