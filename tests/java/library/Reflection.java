package library;

import static support.Show.outcome;
import static support.Show.show;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Reflection, method handles, proxies, hidden classes and stack walking. */
public class Reflection {
    @Retention(RetentionPolicy.RUNTIME)
    @interface Tag {
        long value() default 7;
    }

    sealed interface Shape permits Point {}

    record Point(@Tag(3) int x, List<String> names) implements Shape {}

    static class Secret implements java.util.function.IntSupplier {
        public int getAsInt() {
            return 5;
        }
    }

    volatile long counter;

    static double mix(byte b, long l, float f, char c, String s) {
        return b + l + f + c + s.length();
    }

    public static void main(String[] arguments) throws Throwable {
        Method mix = Reflection.class.getDeclaredMethod("mix", byte.class, long.class, float.class, char.class, String.class);
        double sum = 0;
        for (int i = 0; i < 40; i++) {
            sum += (double) mix.invoke(null, (byte) -1, i, (short) 2, 'a', "four");
        }
        System.out.println(sum);
        outcome("narrowing", () -> mix.invoke(null, 1, 1, 1, 'a', ""));
        outcome("callee throws", () -> mix.invoke(null, (byte) 1, 1, 1, 'a', null));
        show("record", () -> new Point(1, List.of("a")) + " " + Point.class.getRecordComponents()[1].getGenericType());
        show("annotation", () -> Point.class.getDeclaredMethod("x").getAnnotation(Tag.class).value());
        show("default", () -> Tag.class.getMethod("value").getDefaultValue());
        show("sealed", Shape.class::getPermittedSubclasses);
        show("nest", () -> Point.class.getNestHost() + " " + Point.class.getDeclaringClass());
        show("array", () -> Array.newInstance(short.class, 2, 1));
        show("proxy", () -> ((IntUnaryOperator) Proxy.newProxyInstance(
                null, new Class<?>[] {IntUnaryOperator.class}, (proxy, method, given) -> (int) given[0] * 2)).applyAsInt(21));
        show("null among the packages", () -> java.util.Arrays.asList(Package.getPackages()).contains(null));

        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodHandle length = lookup.findVirtual(CharSequence.class, "length", MethodType.methodType(int.class));
        MethodHandle bound = MethodHandles.insertArguments(lookup.unreflect(mix), 0, (byte) 1, 2L, 3f, 'b');
        show("interface handle", () -> (int) length.invokeExact((CharSequence) "abc"));
        show("adapted handle", () -> bound.invokeWithArguments("xy"));
        outcome("wrong type", () -> { long wrong = (long) length.invokeExact("abc"); });
        MutableCallSite site = new MutableCallSite(MethodHandles.constant(int.class, 1));
        MethodHandle invoker = site.dynamicInvoker();
        int total = 0;
        for (int i = 0; i < 20_000; i++) {
            if (i == 15_000) site.setTarget(MethodHandles.constant(int.class, 100));
            total += (int) invoker.invokeExact();
        }
        System.out.println(total);
        VarHandle counter = lookup.findVarHandle(Reflection.class, "counter", long.class);
        Reflection object = new Reflection();
        show("var handle", () -> counter.compareAndSet(object, 0L, 4L) + " " + counter.getAndAdd(object, 3L) + " " + object.counter);

        byte[] bytes = Reflection.class.getResourceAsStream("Reflection$Secret.class").readAllBytes();
        Class<?> hidden = lookup.defineHiddenClass(bytes, true, MethodHandles.Lookup.ClassOption.NESTMATE).lookupClass();
        show("hidden", () -> hidden.isHidden() + " " + hidden.getNestHost() + " "
                + ((java.util.function.IntSupplier) hidden.getDeclaredConstructor().newInstance()).getAsInt());
        show("stack", () -> StackWalker.getInstance().walk(frames -> frames.skip(1).map(StackWalker.StackFrame::getMethodName).toList()));
    }
}
