package org.tfkd.demo;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.HashMap;
import java.util.Map;
import org.tensorflow.lite.Interpreter;
import org.tfkd.core.Network;

/** The core's `Network` on LiteRT. Copy this class along with the core. */
final class LiteRtNetwork implements Network {
    private final Interpreter interpreter;
    private final ByteBuffer[] inputs;
    private final FloatBuffer[] outputs;
    private final Map<Integer, Object> outputsByIndex = new HashMap<>();

    /** `model` is a direct or mapped buffer. */
    static Source source(final ByteBuffer model, final Interpreter.Options options) {
        return new Source() {
            @Override
            public Network open(int height, int width) {
                Interpreter interpreter = new Interpreter(model, options);
                try {
                    return new LiteRtNetwork(interpreter, height, width);
                } catch (RuntimeException error) {
                    interpreter.close();
                    throw error;
                }
            }
        };
    }

    private LiteRtNetwork(Interpreter interpreter, int height, int width) {
        this.interpreter = interpreter;
        interpreter.resizeInput(0, new int[] {1, height, width, 3});
        interpreter.allocateTensors();
        inputs = new ByteBuffer[] {allocate(3 * height * width)};
        outputs = new FloatBuffer[interpreter.getOutputTensorCount()];
        for (int i = 0; i < outputs.length; i++) {
            outputs[i] = allocate(interpreter.getOutputTensor(i).numBytes()).asFloatBuffer();
            outputsByIndex.put(i, outputs[i]);
        }
    }

    private static ByteBuffer allocate(int bytes) {
        return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    }

    @Override
    public ByteBuffer input() {
        return inputs[0];
    }

    @Override
    public void run() {
        inputs[0].rewind();
        for (FloatBuffer output : outputs) {
            output.rewind();
        }
        interpreter.runForMultipleInputsOutputs(inputs, outputsByIndex);
    }

    @Override
    public FloatBuffer output(int index) {
        return outputs[index];
    }

    @Override
    public void close() {
        interpreter.close();
    }
}
