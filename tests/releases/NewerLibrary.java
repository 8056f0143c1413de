// since: 25
// flags: --add-modules=jdk.incubator.vector
import java.lang.management.ManagementFactory;
import java.net.*;
import java.util.concurrent.*;
import java.util.stream.*;

/** Parts of the library that lean on the VM in ways of their own, each used from a virtual thread. */
public class NewerLibrary {
    static final ScopedValue<Integer> STEP = ScopedValue.newInstance();

    /** Hot enough to be compiled, while other threads with other bindings share its carrier. */
    static long sumOfSteps() {
        long sum = 0;
        for (int i = 0; i < 30_000; i++) {
            sum += STEP.get();
            if (i % 1000 == 0) Thread.yield();
        }
        return sum;
    }

    static Object scopedValues() {
        return Stream.of(1, 2, 3).gather(Gatherers.mapConcurrent(3, step -> ScopedValue.where(STEP, step).call(NewerLibrary::sumOfSteps))).toList();
    }

    static Object socket() throws Exception {
        try (var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                var client = new Socket(server.getInetAddress(), server.getLocalPort());
                var accepted = server.accept()) {
            var reader = new FutureTask<>(() -> client.getInputStream().read());
            Thread.startVirtualThread(reader);
            Thread.sleep(20);
            accepted.getOutputStream().write(5);
            return reader.get();
        }
    }

    static Object walkAcrossYields() {
        return StackWalker.getInstance().walk(frames -> frames.peek(frame -> Thread.yield()).findFirst().get().getMethodName());
    }

    /** By reflection, since the module is not there when this is compiled. */
    static Object vectorCosine() throws Exception {
        Class<?> vector = Class.forName("jdk.incubator.vector.DoubleVector");
        Object species = vector.getField("SPECIES_128").get(null);
        Object zero = vector.getMethod("zero", Class.forName("jdk.incubator.vector.VectorSpecies")).invoke(null, species);
        Object cosine = Class.forName("jdk.incubator.vector.VectorOperators").getField("COS").get(null);
        return vector.getMethod("lanewise", Class.forName("jdk.incubator.vector.VectorOperators$Unary")).invoke(zero, cosine);
    }

    static Object processorTime() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    public static void main(String[] args) throws Exception {
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            System.out.println(threads.submit(NewerLibrary::scopedValues).get());
            System.out.println(threads.submit(NewerLibrary::socket).get());
            System.out.println(threads.submit(NewerLibrary::walkAcrossYields).get());
            System.out.println(threads.submit(NewerLibrary::vectorCosine).get());
            System.out.println(threads.submit(NewerLibrary::processorTime).get());
        }
    }
}
