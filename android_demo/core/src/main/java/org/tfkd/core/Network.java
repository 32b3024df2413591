package org.tfkd.core;

import java.io.Closeable;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;

/** A model that is ready to run on images of one size. This is all that the core asks of an inference library. */
public interface Network extends Closeable {
    /** Opens a model for uint8 RGB `[1, height, width, 3]`. */
    interface Source {
        Network open(int height, int width);
    }

    ByteBuffer input();

    void run();

    /** The same buffer at every call, refilled by `run`. */
    FloatBuffer output(int index);

    @Override
    void close();
}
