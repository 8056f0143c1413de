import java.util.concurrent.FutureTask;

/** Every pause has to get past a very deep stack, each frame of which holds an object. */
public final class DeepStacks extends Garbage {
    private long descend(int depth, long[] above) {
        long[] own = {depth + above[0]};
        return mix(depth == 0 ? churn(scaled(3_000_000)) : descend(depth - 1, own), own[0]);
    }

    @Override
    long run() throws Exception {
        FutureTask<Long> task = new FutureTask<>(() -> {
            long sum = 0;
            for (int round = 0; round < 10; round++) {
                sum = mix(sum, descend(scaled(100_000), new long[1]));
            }
            return sum;
        });
        new Thread(null, task, "deep", scaled(64) * (1L << 20)).start();
        return task.get();
    }

    public static void main(String[] args) throws Exception {
        new DeepStacks().launch(args);
    }
}
