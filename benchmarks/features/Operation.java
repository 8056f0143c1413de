import java.util.LinkedHashMap;
import java.util.Map;

/** Something that a program asks of its VM. {@code Operation PATTERN} prints the nanoseconds of each one whose name matches. */
public interface Operation {
    long PHASE_NANOS = Long.getLong("phase", 250) * 1_000_000;
    Map<String, Operation> ALL = new LinkedHashMap<>();

    /** Does it so many times, and returns something that depends on the results. */
    long repeat(int times) throws Throwable;

    static void add(String name, Operation operation) {
        ALL.put(name, operation);
    }

    /** One repetition. The call to it costs a few nanoseconds on either VM. */
    interface Step {
        long run(int index) throws Throwable;
    }

    static void each(String name, Step step) {
        add(name, times -> {
            long sum = 0;
            for (int i = 0; i < times; i++) {
                sum += step.run(i);
            }
            return sum;
        });
    }

    static void main(String[] arguments) throws Throwable {
        Services.register();
        Concurrency.register();
        Natives.register();
        for (var entry : ALL.entrySet()) {
            if (entry.getKey().matches(arguments[0])) {
                // The first phase has the code compiled.
                entry.getValue().nanosEach();
                System.out.println(entry.getKey() + "\t" + entry.getValue().nanosEach());
            }
        }
        System.exit(0);
    }

    /** The best of the batches in one phase, since other processes can only slow a batch down. */
    private double nanosEach() throws Throwable {
        double best = Double.MAX_VALUE;
        int times = 1;
        for (long begin = System.nanoTime(); System.nanoTime() - begin < PHASE_NANOS; ) {
            long start = System.nanoTime();
            Services.sink = repeat(times);
            long taken = System.nanoTime() - start;
            best = Math.min(best, (double) taken / times);
            times = taken < PHASE_NANOS / 25 && times < 1 << 30 ? times * 2 : times;
        }
        return best;
    }
}
