/* The native methods of Natives.java. */
#include <jni.h>

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_Natives_##name

static jfieldID value;
static jmethodID plus, constructor;
static jint scratch[100000];

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
  JNIEnv *env;
  (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
  jclass class = (*env)->FindClass(env, "Natives");
  value = (*env)->GetFieldID(env, class, "value", "I");
  plus = (*env)->GetMethodID(env, class, "plus", "(I)I");
  constructor = (*env)->GetMethodID(env, class, "<init>", "()V");
  return JNI_VERSION_1_8;
}

NATIVE(jint, add)(JNIEnv *env, jclass class, jint a, jint b) { return a + b; }

NATIVE(jint, field)(JNIEnv *env, jobject this) { return (*env)->GetIntField(env, this, value); }

NATIVE(jint, callBack)(JNIEnv *env, jobject this, jint argument) { return (*env)->CallIntMethod(env, this, plus, argument); }

NATIVE(jint, region)(JNIEnv *env, jclass class, jintArray numbers, jint length) {
  (*env)->GetIntArrayRegion(env, numbers, 0, length, scratch);
  return scratch[0];
}

NATIVE(jint, critical)(JNIEnv *env, jclass class, jintArray numbers) {
  jint *elements = (*env)->GetPrimitiveArrayCritical(env, numbers, NULL), first = elements[0];
  (*env)->ReleasePrimitiveArrayCritical(env, numbers, elements, 0);
  return first;
}

NATIVE(jint, elements)(JNIEnv *env, jclass class, jintArray numbers) {
  jint *elements = (*env)->GetIntArrayElements(env, numbers, NULL), first = elements[0];
  (*env)->ReleaseIntArrayElements(env, numbers, elements, 0);
  return first;
}

NATIVE(jstring, copy)(JNIEnv *env, jclass class, jstring text) {
  const char *bytes = (*env)->GetStringUTFChars(env, text, NULL);
  jstring copy = (*env)->NewStringUTF(env, bytes);
  (*env)->ReleaseStringUTFChars(env, text, bytes);
  return copy;
}

NATIVE(jobject, construct)(JNIEnv *env, jclass class) { return (*env)->NewObject(env, class, constructor); }

NATIVE(jint, globalReference)(JNIEnv *env, jclass class, jobject object) {
  (*env)->DeleteGlobalRef(env, (*env)->NewGlobalRef(env, object));
  return 1;
}

NATIVE(jint, lookUp)(JNIEnv *env, jclass class) {
  return (*env)->GetMethodID(env, (*env)->FindClass(env, "java/lang/String"), "length", "()I") != NULL;
}

NATIVE(void, fail)(JNIEnv *env, jclass class) {
  (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), "failed");
}
