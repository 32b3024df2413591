package org.tfkd.core;

import java.io.Closeable;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;

/** Aligned faces to unit-length embeddings, on a network that has passed the model's self-test. */
public final class Embedder implements Closeable {
    public static final int FACE_SIZE = 112;

    public final ModelInfo info;
    /** Which of the sources given to `open` is in use. */
    public final Network.Source source;
    private final Network network;
    private final float[] embedding;

    private Embedder(ModelInfo info, Network.Source source) {
        this.info = info;
        this.source = source;
        embedding = new float[info.embeddingSize];
        network = source.open(FACE_SIZE, FACE_SIZE);
    }

    /** Takes the first source that starts and passes the self-test: give a delegate first, and the CPU last. */
    public static Embedder open(ModelInfo info, Network.Source... sources) {
        RuntimeException failure = null;
        for (Network.Source source : sources) {
            Embedder embedder = null;
            try {
                embedder = new Embedder(info, source);
                embedder.selfTest();
                return embedder;
            } catch (RuntimeException error) {
                failure = error;
                if (embedder != null) {
                    embedder.close();
                }
            }
        }
        throw new TfkdException("The model fails its self-test here. Copy or export it again.", failure);
    }

    /** Curved colour bands, in integer arithmetic so that every language draws the same pixels. */
    public static RgbImage selfTestImage() {
        RgbImage image = new RgbImage().resize(FACE_SIZE, FACE_SIZE);
        for (int y = 0, out = 0; y < FACE_SIZE; y++) {
            for (int x = 0; x < FACE_SIZE; x++) {
                for (int channel = 0; channel < 3; channel++) {
                    int phase = ((3 + channel) * x + (5 - channel) * y + x * y / 16) % 256;
                    image.pixels()[out++] = (byte) (64 + Math.abs(phase - 128));
                }
            }
        }
        return image;
    }

    /** The array is overwritten by the next call. A zero embedding stays zero, and so matches nobody. */
    public float[] embed(RgbImage face) {
        if (face.width() != FACE_SIZE || face.height() != FACE_SIZE) {
            throw new IllegalArgumentException("An aligned face is 112x112");
        }
        ByteBuffer input = network.input();
        input.clear();
        input.put(face.pixels(), 0, 3 * FACE_SIZE * FACE_SIZE);
        network.run();
        FloatBuffer output = network.output(0);
        output.rewind();
        output.get(embedding);
        double squares = 0;
        for (float value : embedding) {
            squares += value * value;
        }
        float length = Math.max((float) Math.sqrt(squares), Float.MIN_NORMAL);
        for (int i = 0; i < embedding.length; i++) {
            embedding[i] /= length;
        }
        return embedding;
    }

    private void selfTest() {
        embed(selfTestImage());
        double product = 0;
        double squares = 0;
        for (int i = 0; i < embedding.length; i++) {
            product += embedding[i] * info.selfTestEmbedding[i];
            squares += info.selfTestEmbedding[i] * info.selfTestEmbedding[i];
        }
        double cosine = product / Math.sqrt(squares);
        if (!(cosine > info.selfTestMinCosine)) {
            throw new IllegalStateException("The self-test's cosine is " + cosine);
        }
    }

    @Override
    public void close() {
        network.close();
    }
}
