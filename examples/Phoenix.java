/** An object can escape death once, from its {@code finalize}. */
public class Phoenix {
    static volatile Phoenix saved;

    @Override
    protected void finalize() {
        saved = this;
    }

    public static void main(String[] arguments) throws InterruptedException {
        new Phoenix();
        System.gc();
        while (saved == null) {
            Thread.sleep(10);
        }
        System.gc();
        saved = null;
        Thread.sleep(100);
        System.gc();
    }
}
