package org.tfkd.core;

/** Rows of red, green and blue bytes. It keeps its memory when it is given a new size. */
public final class RgbImage {
    private byte[] pixels = new byte[0];
    private int width;
    private int height;

    /** From packed `0xAARRGGBB` pixels, as `Bitmap.getPixels` gives them. Transparency is laid over white. */
    public static RgbImage fromArgb(int[] argb, int width, int height) {
        RgbImage image = new RgbImage().resize(width, height);
        for (int pixel = 0, out = 0; pixel < width * height; pixel++) {
            int alpha = argb[pixel] >>> 24;
            for (int shift = 16; shift >= 0; shift -= 8) {
                image.pixels[out++] = (byte) (((argb[pixel] >> shift & 255) * alpha + 255 * (255 - alpha) + 127) / 255);
            }
        }
        return image;
    }

    /** The pixels are undefined afterwards. */
    public RgbImage resize(int newWidth, int newHeight) {
        width = newWidth;
        height = newHeight;
        if (pixels.length < width * height * 3) {
            pixels = new byte[width * height * 3];
        }
        return this;
    }

    /** May be longer than the image. */
    public byte[] pixels() {
        return pixels;
    }

    public int width() {
        return width;
    }

    public int height() {
        return height;
    }
}
