import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/**
 * {@code CompareChains PREFIX CLASS...} takes what {@link Examine} wrote. For each class it counts the instances that
 * each of the program's static fields holds, by {@code GC.why_alive} and by VisualVM's own search for the nearest root.
 */
public class CompareChains {
    static final Pattern GROUP = Pattern.compile("(\\d+) reachable \\(strong\\).*\\n +static (\\S+)");

    /** The last static field on the way from the nearest root, if any. */
    static String holder(Heap heap, Instance instance) {
        for (Instance held = instance, holder; !held.isGCRoot() && (holder = held.getNearestGCRootPointer()) != null; held = holder) {
            JavaClass owner = heap.getJavaClassByID(holder.getInstanceId());
            if (owner == null) continue;
            for (FieldValue value : owner.getStaticFieldValues()) {
                if (value instanceof ObjectFieldValue field && held.equals(field.getInstance()) && !value.getField().getName().startsWith("<")) {
                    return owner.getName() + "." + value.getField().getName();
                }
            }
        }
        return "";
    }

    public static void main(String[] arguments) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(arguments[0] + ".hprof"));
        String patient = Path.of(arguments[0]).getFileName().toString();
        for (int i = 1; i < arguments.length; i++) {
            Map<String, Integer> read = new TreeMap<>(), reported = new TreeMap<>();
            heap.getJavaClassByName(arguments[i]).getInstances().forEach(it -> read.merge(holder(heap, it), 1, Integer::sum));
            GROUP.matcher(Files.readString(Path.of(arguments[0] + "." + arguments[i]))).results()
                    .forEach(group -> reported.merge(group.group(2), Integer.parseInt(group.group(1)), Integer::sum));
            // The report lists only the largest groups.
            for (var counts : List.of(read, reported)) {
                counts.entrySet().removeIf(it -> !it.getKey().startsWith(patient) || it.getValue() < 1000);
            }
            if (read.isEmpty() || !read.equals(reported)) {
                throw new AssertionError(arguments[i] + ": VisualVM finds " + read + ", but GC.why_alive " + reported);
            }
            System.out.println(arguments[i] + " " + read);
        }
    }
}
