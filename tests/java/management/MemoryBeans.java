package management;

import static support.Show.await;
import static support.Show.outcome;
import static support.Show.show;

import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryNotificationInfo;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.management.NotificationEmitter;
import javax.management.ObjectName;
import javax.management.openmbean.CompositeData;

/** Notifications of collections and thresholds, flags, and diagnostic commands. */
public class MemoryBeans {
    static final Set<String> HEARD = ConcurrentHashMap.newKeySet();
    static Object kept;

    static String command(String name, String... arguments) throws Exception {
        ObjectName bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
        return (String) ManagementFactory.getPlatformMBeanServer().invoke(bean, name, new Object[] {arguments}, new String[] {String[].class.getName()});
    }

    public static void main(String[] arguments) throws Exception {
        MemoryPoolMXBean old = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported()).findAny().get();
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener((it, unused) -> HEARD.add(it.getType()), null, null);
        for (Object collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((it, unused) -> {
                GarbageCollectionNotificationInfo info = GarbageCollectionNotificationInfo.from((CompositeData) it.getUserData());
                if (info.getGcInfo().getMemoryUsageAfterGc().get(old.getName()).getUsed() >= 20 << 20) {
                    HEARD.add(info.getGcAction() + ", " + info.getGcCause());
                }
            }, null, null);
        }
        old.setUsageThreshold(20 << 20);
        old.setCollectionUsageThreshold(20 << 20);
        kept = new MemoryBeans[6 << 20];
        System.gc();
        await(() -> HEARD.containsAll(Set.of("end of major GC, System.gc()", MemoryNotificationInfo.MEMORY_THRESHOLD_EXCEEDED,
                MemoryNotificationInfo.MEMORY_COLLECTION_THRESHOLD_EXCEEDED)));
        show("exceeded", () -> old.isUsageThresholdExceeded() + " " + old.getUsageThresholdCount());
        show("histogram", () -> command("gcClassHistogram").lines().anyMatch(line -> line.matches(" +1: +1 .*\\[Lmanagement.MemoryBeans;.*")));
        kept = null;
        System.gc();
        await(() -> !old.isUsageThresholdExceeded());
        show("peak", () -> old.getPeakUsage().getUsed() >= 20 << 20);

        HotSpotDiagnosticMXBean flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        show("size flag", () -> flags.getVMOption("MaxHeapSize").getValue() + " " + flags.getVMOption("MaxHeapSize").getOrigin());
        show("switches", () -> flags.getVMOption("UseTLAB").getValue() + " " + flags.getVMOption("UseCompressedOops").getValue());
        outcome("unknown flag", () -> flags.getVMOption("Missing"));
        show("arguments", () -> ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-Xmx128m"));
        show("classes", () -> ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 300);
        show("thread dump", () -> command("threadPrint", "-l").contains("at management.MemoryBeans.main(MemoryBeans.java:"));
    }
}
