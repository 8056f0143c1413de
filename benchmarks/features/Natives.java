/** Calls through JNI, in both directions. The functions are in {@code natives.c}. */
final class Natives {
    int value = 1;

    static native int add(int a, int b);
    native int field();
    native int callBack(int argument);
    static native int region(int[] numbers, int length);
    static native int critical(int[] numbers);
    static native int elements(int[] numbers);
    static native String copy(String text);
    static native Object construct();
    static native int globalReference(Object object);
    static native int lookUp();
    static native void fail();

    int plus(int more) {
        return value + more;
    }

    static void register() {
        System.loadLibrary("natives");
        Natives natives = new Natives();
        Operation.each("JNI: call", i -> add(i, 1));
        Operation.each("JNI: read a field", i -> natives.field());
        Operation.each("JNI: call back", natives::callBack);
        Operation.each("JNI: construct", i -> Services.keep(construct()));
        Operation.each("JNI: global reference", i -> globalReference(natives));
        Operation.each("JNI: look up a method", i -> lookUp());
        Operation.each("JNI: throw", i -> {
            try {
                fail();
                return 0;
            } catch (IllegalStateException e) {
                return Services.keep(e);
            }
        });
        for (int length : new int[] {8, 100_000}) {
            int[] numbers = new int[length];
            String text = "x".repeat(length);
            Operation.each("JNI: region of " + length, i -> region(numbers, length));
            Operation.each("JNI: elements of " + length, i -> elements(numbers));
            Operation.each("JNI: critical array of " + length, i -> critical(numbers));
            Operation.each("JNI: string of " + length, i -> Services.keep(copy(text)));
        }
    }
}
