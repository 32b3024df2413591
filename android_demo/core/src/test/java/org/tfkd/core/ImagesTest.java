package org.tfkd.core;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;

import java.nio.ByteBuffer;
import java.util.stream.IntStream;
import org.junit.Test;

public class ImagesTest {
    @Test
    public void framesTurnClockwiseAndThenMirror() {
        YuvFrame frame = new YuvFrame();
        frame.setSize(3, 2);
        frame.setPlane(0, bytes(1, 2, 3, 99, 99, 4, 5, 6), 5, 1);
        frame.setPlane(1, bytes(128, 99, 128), 4, 2);
        frame.setPlane(2, bytes(128, 128), 2, 1);
        int[][] plain = {{1, 2, 3, 4, 5, 6}, {4, 1, 5, 2, 6, 3}, {6, 5, 4, 3, 2, 1}, {3, 6, 2, 5, 1, 4}};
        int[][] mirrored = {{3, 2, 1, 6, 5, 4}, {1, 4, 2, 5, 3, 6}, {4, 5, 6, 1, 2, 3}, {6, 3, 5, 2, 4, 1}};
        RgbImage image = new RgbImage();
        for (int turns = 0; turns < 4; turns++) {
            frame.toRgb(90 * turns, false, image);
            assertArrayEquals(plain[turns], reds(image));
            frame.toRgb(90 * turns - 360, true, image);
            assertArrayEquals(mirrored[turns], reds(image));
            assertEquals(turns % 2 == 0 ? 3 : 2, image.width());
        }
    }

    @Test
    public void coloursAreFullRangeAndClipped() {
        YuvFrame frame = new YuvFrame();
        frame.setSize(2, 1);
        frame.setPlane(0, bytes(76, 200), 2, 1);
        frame.setPlane(1, bytes(85), 1, 1);
        frame.setPlane(2, bytes(255), 1, 1);
        RgbImage image = new RgbImage();
        frame.toRgb(0, false, image);
        assertArrayEquals(bytes(254, 0, 0, 255, 124, 124).array(), image.pixels());
    }

    @Test
    public void transparencyLiesOverWhite() {
        RgbImage image = RgbImage.fromArgb(new int[] {0xff010203, 0x00010203}, 2, 1);
        assertArrayEquals(bytes(1, 2, 3, 255, 255, 255).array(), image.pixels());
    }

    @Test
    public void similarityRecoversAQuarterTurnAtTwiceTheSize() {
        double[] turned = new double[10];
        for (int i = 0; i < 10; i += 2) {
            turned[i] = 5 - 2 * Fakes.TEMPLATE[i + 1];
            turned[i + 1] = 7 + 2 * Fakes.TEMPLATE[i];
        }
        Similarity fit = new Similarity().fit(turned, Fakes.TEMPLATE).invert();
        assertArrayEquals(new double[] {0, 2, 5, 7}, new double[] {fit.real, fit.imaginary, fit.shiftX, fit.shiftY}, 1e-9);
    }

    @Test
    public void halvingRoundsAndWarpingFadesToBlack() {
        Pyramid pyramid = new Pyramid();
        int[] greys = {10, 21, 200, 30, 41, 200};
        pyramid.reset(RgbImage.fromArgb(IntStream.of(greys).map(grey -> 0xff000000 | grey * 0x010101).toArray(), 3, 2));
        assertArrayEquals(new int[] {26}, reds(pyramid.level(1)));

        Similarity shift = new Similarity();
        shift.real = 1;
        shift.shiftX = -0.25;
        RgbImage view = new RgbImage().resize(5, 1);
        pyramid.warp(shift, view);
        assertArrayEquals(new int[] {8, 18, 155, 50, 0}, reds(view));
    }

    private static ByteBuffer bytes(int... values) {
        ByteBuffer buffer = ByteBuffer.allocate(values.length);
        IntStream.range(0, values.length).forEach(i -> buffer.put(i, (byte) values[i]));
        return buffer;
    }

    private static int[] reds(RgbImage image) {
        return IntStream.range(0, image.width() * image.height()).map(i -> image.pixels()[3 * i] & 255).toArray();
    }
}
