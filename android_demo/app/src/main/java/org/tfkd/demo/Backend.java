package org.tfkd.demo;

import java.nio.ByteBuffer;
import org.tensorflow.lite.Interpreter;
import org.tfkd.core.Network;

/** Where a model runs. */
enum Backend {
    ONE_THREAD("CPU, 1 thread", 1, false),
    TWO_THREADS("CPU, 2 threads", 2, false),
    FOUR_THREADS("CPU, 4 threads", 4, false),
    /** What the phone has no driver for still runs on the CPU. */
    NNAPI("NNAPI delegate", 1, true);

    final String label;
    private final int threads;
    private final boolean usesNnapi;

    Backend(String label, int threads, boolean usesNnapi) {
        this.label = label;
        this.threads = threads;
        this.usesNnapi = usesNnapi;
    }

    Network.Source source(ByteBuffer model) {
        return LiteRtNetwork.source(model, new Interpreter.Options().setNumThreads(threads).setUseNNAPI(usesNnapi));
    }
}
