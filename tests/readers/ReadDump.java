import java.io.File;
import java.util.List;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;
import org.graalvm.visualvm.lib.jfluid.heap.PrimitiveArrayInstance;

/** Reads a dump of {@code Subject} with VisualVM's library, and prints what it finds. */
public class ReadDump {
    public static void main(String[] arguments) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(arguments[0]));
        int listed = 0;
        long sum = 0;
        for (Instance item : heap.getJavaClassByName("Subject$Item").getInstances()) {
            sum += (Long) item.getValueOfField("number");
            for (Instance step = item; step != null && !step.isGCRoot(); step = step.getNearestGCRootPointer()) {
                listed += step.getJavaClass().getName().equals("java.util.LinkedList") ? 1 : 0;
            }
        }
        List<String> large = ((PrimitiveArrayInstance) heap.getJavaClassByName("Subject").getValueOfStaticField("LARGE")).getValues();
        System.out.println("sum " + sum + ", listed " + listed + ", last " + large.get(large.size() - 1));
    }
}
