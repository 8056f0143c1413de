// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// until: 21
package compiler;

import java.lang.reflect.Method;
import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Label;
import jdk.internal.org.objectweb.asm.MethodVisitor;
import jdk.internal.org.objectweb.asm.Opcodes;
import support.Assembler;

/** Hot code that javac never writes. Local 0 counts down, and local 1 accumulates. */
public class UnusualFlow implements Opcodes {
    static void check(String label, Consumer<MethodVisitor> body) throws Throwable {
        System.out.print(label + ": ");
        new Assembler(V1_1).run(code -> {
            code.visitLdcInsn(300_000);
            code.visitVarInsn(ISTORE, 0);
            code.visitInsn(ICONST_0);
            code.visitVarInsn(ISTORE, 1);
            body.accept(code);
            code.visitFieldInsn(GETSTATIC, "java/lang/System", "out", "Ljava/io/PrintStream;");
            code.visitVarInsn(ILOAD, 1);
            code.visitMethodInsn(INVOKEVIRTUAL, "java/io/PrintStream", "println", "(I)V", false);
        });
    }

    static void mix(MethodVisitor code, int factor) {
        code.visitVarInsn(ILOAD, 1);
        code.visitLdcInsn(factor);
        code.visitInsn(IMUL);
        code.visitVarInsn(ILOAD, 0);
        code.visitInsn(IADD);
        code.visitVarInsn(ISTORE, 1);
        code.visitIincInsn(0, -1);
    }

    static void branch(MethodVisitor code, int mask, int opcode, Label target) {
        code.visitVarInsn(ILOAD, 0);
        code.visitLdcInsn(mask);
        code.visitInsn(IAND);
        code.visitJumpInsn(opcode, target);
    }

    static void finalFieldThatChanges() throws ReflectiveOperationException {
        Assembler assembler = new Assembler(V1_1);
        ClassWriter counter = assembler.plain("Counter", "java/lang/Object");
        counter.visitField(ACC_PUBLIC | ACC_STATIC | ACC_FINAL, "count", "I", null, null);
        Assembler.method(counter, ACC_PUBLIC | ACC_STATIC, "add", "()V", code -> {
            code.visitFieldInsn(GETSTATIC, "Counter", "count", "I");
            code.visitInsn(ICONST_1);
            code.visitInsn(IADD);
            code.visitFieldInsn(PUTSTATIC, "Counter", "count", "I");
        });
        Method add = assembler.loadClass("Counter").getMethod("add");
        for (int i = 0; i < 20_000; i++) {
            add.invoke(null);
        }
        System.out.println("a final field that changes: " + add.getDeclaringClass().getField("count").get(null));
    }

    public static void main(String[] args) throws Throwable {
        finalFieldThatChanges();
        check("a loop with two entries", code -> {
            Label outer = new Label(), first = new Label(), second = new Label();
            code.visitLabel(outer);
            branch(code, 16, IFEQ, second);
            code.visitLabel(first);
            mix(code, 3);
            code.visitLabel(second);
            mix(code, 5);
            branch(code, 14, IFNE, first);
            branch(code, -1, IFGT, outer);
        });
        check("a subroutine with a loop", code -> {
            Label outer = new Label(), routine = new Label(), inner = new Label(), end = new Label();
            code.visitLabel(outer);
            code.visitJumpInsn(JSR, routine);
            mix(code, 7);
            code.visitJumpInsn(JSR, routine);
            branch(code, -1, IFGT, outer);
            code.visitJumpInsn(GOTO, end);
            code.visitLabel(routine);
            code.visitVarInsn(ASTORE, 2);
            code.visitLabel(inner);
            mix(code, 11);
            branch(code, 3, IFNE, inner);
            code.visitVarInsn(RET, 2);
            code.visitLabel(end);
        });
        check("a handler before its code", code -> {
            Label handler = new Label(), start = new Label(), end = new Label();
            code.visitTryCatchBlock(start, end, handler, "java/lang/ArithmeticException");
            code.visitJumpInsn(GOTO, start);
            code.visitLabel(handler);
            code.visitInsn(POP);
            mix(code, 13);
            code.visitLabel(start);
            mix(code, 17);
            code.visitInsn(ICONST_1);
            code.visitVarInsn(ILOAD, 0);
            code.visitLdcInsn(1023);
            code.visitInsn(IAND);
            code.visitInsn(IDIV);
            code.visitInsn(POP);
            code.visitLabel(end);
            branch(code, -1, IFGT, start);
        });
        check("the longest method", code -> {
            Label top = new Label(), end = new Label();
            code.visitLabel(top);
            for (int i = 0; i < 3400; i++) {
                Label next = new Label();
                branch(code, 1 << i % 5, IFEQ, next);
                mix(code, 19);
                code.visitLabel(next);
                code.visitInsn(NOP);
            }
            code.visitIincInsn(0, -101);
            branch(code, -1, IFLE, end);
            code.visitJumpInsn(GOTO, top);
            code.visitLabel(end);
        });
    }
}
