import java.util.concurrent.CompletableFuture;

/** A chain of virtual threads, all alive at once: each sleeps, waits for a value, and hands it on. Needs JDK 21. */
public class MillionThreads {
    public static void main(String[] args) {
        int count = args.length > 0 ? Integer.parseInt(args[0]) : 1_000_000;
        var first = new CompletableFuture<Integer>();
        var last = first;
        for (int i = 0; i < count; i++) {
            CompletableFuture<Integer> from = last, to = last = new CompletableFuture<>();
            Thread.startVirtualThread(() -> {
                try {
                    Thread.sleep(100);
                    to.complete(from.get() + 1);
                } catch (Exception e) {
                    to.completeExceptionally(e);
                }
            });
        }
        first.complete(0);
        System.out.println(last.join());
    }
}
