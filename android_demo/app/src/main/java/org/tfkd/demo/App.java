package org.tfkd.demo;

import android.app.Application;
import android.os.Handler;
import android.os.HandlerThread;

/** Owns the one background thread, and the engine that only this thread may touch. */
public final class App extends Application {
    Handler worker;
    Engine engine;

    @Override
    public void onCreate() {
        super.onCreate();
        HandlerThread thread = new HandlerThread("tfkd");
        thread.start();
        worker = new Handler(thread.getLooper());
        engine = new Engine(this);
    }
}
