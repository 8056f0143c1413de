import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;

/** Enough of everything to leave compiled code of each sort. It runs until the compiler has had time. */
public class Work {
    interface Shape {
        int area();
    }

    record Square(int side) implements Shape {
        public int area() {
            return side * side;
        }
    }

    record Strip(int length) implements Shape {
        public int area() {
            return length;
        }
    }

    static int round(int n) {
        List<Shape> shapes = new ArrayList<>();
        Map<String, Integer> areas = new HashMap<>();
        IntUnaryOperator scale = side -> side % 7 + n % 3;
        for (int i = 0; i < 20; i++) {
            shapes.add(i % 3 == 0 ? new Strip(i) : new Square(scale.applyAsInt(i)));
        }
        for (Shape shape : shapes) {
            areas.merge("size " + shape.area() % 4, shape.area(), Integer::sum);
        }
        return areas.hashCode();
    }

    /** Calls the task until optimised code for it has surely been made, and returns a sum that does not depend on when. */
    static long heat(IntUnaryOperator task) throws InterruptedException {
        long sum = 0;
        for (int burst = 0; burst < 6; burst++) {
            for (int i = 0; i < 4000; i++) {
                sum += task.applyAsInt(i);
            }
            var compiler = java.lang.management.ManagementFactory.getCompilationMXBean();
            for (long before = -1; before != (before = compiler.getTotalCompilationTime()); ) {
                Thread.sleep(15);
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        System.out.println(heat(Work::round));
    }
}
