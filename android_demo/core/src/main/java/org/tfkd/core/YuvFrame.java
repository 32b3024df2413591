package org.tfkd.core;

import java.nio.ByteBuffer;

/** A camera frame in any 4:2:0 layout (planar, NV12, NV21, padded rows), in Camera2's full-range BT.601 colours. */
public final class YuvFrame {
    private static final int Y = 0;
    private static final int U = 1;
    private static final int V = 2;
    // In 65536ths.
    private static final int RED_PER_V = 91881;
    private static final int GREEN_PER_U = -22553;
    private static final int GREEN_PER_V = -46802;
    private static final int BLUE_PER_U = 116130;

    private final byte[][] planes = new byte[3][0];
    private final int[] rowStrides = new int[3];
    private final int[] pixelStrides = new int[3];
    private int width;
    private int height;

    public void setSize(int newWidth, int newHeight) {
        width = newWidth;
        height = newHeight;
    }

    /** Copies the rest of `bytes` as plane 0 (Y), 1 (U) or 2 (V), so that the camera can have its buffer back. */
    public void setPlane(int plane, ByteBuffer bytes, int rowStride, int pixelStride) {
        if (planes[plane].length < bytes.remaining()) {
            planes[plane] = new byte[bytes.remaining()];
        }
        bytes.get(planes[plane], 0, bytes.remaining());
        rowStrides[plane] = rowStride;
        pixelStrides[plane] = pixelStride;
    }

    /** Turns the frame clockwise by `degrees`, and then, if `mirrored`, swaps left and right. */
    public void toRgb(int degrees, boolean mirrored, RgbImage into) {
        if (degrees % 90 != 0) {
            throw new IllegalArgumentException("A frame turns by a multiple of 90 degrees, not by " + degrees);
        }
        int turns = Math.floorMod(degrees / 90, 4);
        boolean sideways = turns % 2 == 1;
        into.resize(sideways ? height : width, sideways ? width : height);
        // How far the output moves, in bytes, for one step along the frame's row, and for one step down.
        int right = mirrored ? -3 : 3;
        int down = 3 * into.width();
        int perColumn = (sideways ? down : right) * (turns < 2 ? 1 : -1);
        int perRow = (sideways ? -right : down) * (turns < 2 ? 1 : -1);
        int origin = Math.max(0, -perColumn * (width - 1)) + Math.max(0, -perRow * (height - 1));
        for (int row = 0; row < height; row++) {
            convertRow(row, into.pixels(), origin + row * perRow, perColumn);
        }
    }

    private void convertRow(int row, byte[] rgb, int out, int perColumn) {
        byte[] ys = planes[Y];
        byte[] us = planes[U];
        byte[] vs = planes[V];
        int y = row * rowStrides[Y];
        int u = row / 2 * rowStrides[U];
        int v = row / 2 * rowStrides[V];
        for (int column = 0; column < width; column += 2, u += pixelStrides[U], v += pixelStrides[V]) {
            int blueness = (us[u] & 255) - 128;
            int redness = (vs[v] & 255) - 128;
            int red = (RED_PER_V * redness + 32768) >> 16;
            int green = (GREEN_PER_U * blueness + GREEN_PER_V * redness + 32768) >> 16;
            int blue = (BLUE_PER_U * blueness + 32768) >> 16;
            for (int left = Math.min(2, width - column); left > 0; left--, y += pixelStrides[Y], out += perColumn) {
                int luma = ys[y] & 255;
                rgb[out] = clamp(luma + red);
                rgb[out + 1] = clamp(luma + green);
                rgb[out + 2] = clamp(luma + blue);
            }
        }
    }

    private static byte clamp(int value) {
        return (byte) Math.max(0, Math.min(255, value));
    }
}
