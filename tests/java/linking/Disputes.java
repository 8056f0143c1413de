// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// until: 21
package linking;

import static support.Assembler.construct;
import static support.Assembler.method;

import java.lang.module.*;
import java.util.*;
import jdk.internal.org.objectweb.asm.Opcodes;
import support.Assembler;

/** Two claims on one vtable slot, on one module's name, and on one class's. */
public class Disputes implements Opcodes {
    public static void say(String name) {
        System.out.println("ran " + name);
    }

    /** C overrides A's method only through B's, which is not visible to it; that counts from Java 7 on. */
    static void overrideThroughAnotherPackage(int version) throws Throwable {
        Assembler loader = new Assembler(version);
        String parent = "java/lang/Object";
        for (String name : List.of("p/A", "p/B", "q/C")) {
            method(loader.plain(name, parent), name.equals("p/B") ? 0 : ACC_PUBLIC, "m", "()V", code -> {
                code.visitLdcInsn(name);
                code.visitMethodInsn(INVOKESTATIC, "linking/Disputes", "say", "(Ljava/lang/String;)V", false);
            });
            parent = name;
        }
        loader.run(code -> {
            construct(code, "q/C");
            code.visitMethodInsn(INVOKEVIRTUAL, "p/A", "m", "()V", false);
        });
    }

    static void defineAModuleTwice() {
        var reference = new ModuleReference(ModuleDescriptor.newModule("empty").build(), null) {
            public ModuleReader open() {
                throw new UnsupportedOperationException();
            }
        };
        var finder = new ModuleFinder() {
            public Optional<ModuleReference> find(String name) {
                return name.equals("empty") ? Optional.of(reference) : Optional.empty();
            }

            public Set<ModuleReference> findAll() {
                return Set.of(reference);
            }
        };
        var configuration = ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), Set.of("empty"));
        var loader = new ClassLoader() {};
        ModuleLayer.boot().defineModules(configuration, name -> loader);
        try {
            ModuleLayer.boot().defineModules(configuration, name -> loader);
        } catch (LayerInstantiationException e) {
            System.out.println(e.getMessage());
        }
    }

    static void defineAClassTwice() throws Exception {
        byte[] bytes = Disputes.class.getResourceAsStream("Disputes.class").readAllBytes();
        try {
            new ClassLoader("twice", Disputes.class.getClassLoader()) {
                {
                    defineClass(null, bytes, 0, bytes.length);
                    defineClass(null, bytes, 0, bytes.length);
                }
            };
        } catch (LinkageError e) {
            System.out.println(e.getMessage().replaceAll("@\\w+", "@"));
        }
    }

    public static void main(String[] args) throws Throwable {
        overrideThroughAnotherPackage(V1_6);
        overrideThroughAnotherPackage(V1_7);
        defineAModuleTwice();
        defineAClassTwice();
    }
}
