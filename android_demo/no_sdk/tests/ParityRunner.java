package org.tfkd.demo;

import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.imageio.ImageIO;
import org.json.JSONArray;
import org.json.JSONObject;
import org.tensorflow.lite.TensorFlowLite;
import org.tfkd.core.Embedder;
import org.tfkd.core.Face;
import org.tfkd.core.Faces;
import org.tfkd.core.Gallery;
import org.tfkd.core.JdbcDatabase;
import org.tfkd.core.ModelInfo;
import org.tfkd.core.Recognizer;
import org.tfkd.core.RgbImage;
import org.tfkd.core.TfkdException;
import org.tfkd.core.YuvFrame;

/** The Java side of test_parity.py: ParityRunner ASSETS FOLDER does FOLDER/job.json, and prints the results. */
public final class ParityRunner {
    public static void main(String[] arguments) throws Exception {
        ByteBuffer student = map(Path.of(arguments[0], "student.tflite"));
        ByteBuffer detector = map(Path.of(arguments[0], "detector.tflite"));
        JSONObject job = new JSONObject(Files.readString(Path.of(arguments[1], "job.json")));
        ModelInfo info = ModelInfo.read(student);
        Recognizer recognizer = new Recognizer(
                Embedder.open(info, Backend.ONE_THREAD.source(student)),
                Backend.ONE_THREAD.source(detector),
                new Gallery(new JdbcDatabase(new File(arguments[1], "python.db"))),
                Recognizer.IDENTIFY_RATE);

        Gallery written = new Gallery(new JdbcDatabase(new File(arguments[1], "java.db")));
        JSONObject refusals = new JSONObject();
        JSONObject nameOfPhoto = job.getJSONObject("enrol");
        for (String photo : nameOfPhoto.keySet()) {
            try {
                written.add(info, nameOfPhoto.getString(photo), recognizer.embedSubject(readPhoto(photo)));
            } catch (TfkdException error) {
                refusals.put(photo, error.getMessage());
            }
        }
        JSONArray photos = new JSONArray();
        for (Object photo : job.getJSONArray("photos")) {
            photos.put(identify(recognizer, readPhoto((String) photo)));
        }
        JSONArray frames = new JSONArray();
        for (Object frame : job.getJSONArray("frames")) {
            frames.put(identify(recognizer, readFrame((JSONObject) frame)));
        }
        JSONObject results = new JSONObject().put("runtime", TensorFlowLite.runtimeVersion());
        results.put("threshold", recognizer.threshold()).put("estimate", recognizer.thresholdIsAnEstimate());
        System.out.println(results.put("refusals", refusals).put("photos", photos).put("frames", frames));
    }

    private static JSONArray identify(Recognizer recognizer, RgbImage image) {
        JSONArray results = new JSONArray();
        Faces faces = recognizer.identify(image);
        for (int i = 0; i < faces.count(); i++) {
            Face face = faces.get(i);
            JSONObject result = new JSONObject().put("name", face.name).put("score", face.score);
            results.put(result.put("embedding", new JSONArray(recognizer.embed(image, face))));
        }
        return results;
    }

    private static RgbImage readPhoto(String path) throws IOException {
        BufferedImage image = ImageIO.read(new File(path));
        int[] argb = image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth());
        return RgbImage.fromArgb(argb, image.getWidth(), image.getHeight());
    }

    private static RgbImage readFrame(JSONObject layout) throws IOException {
        ByteBuffer bytes = map(Path.of(layout.getString("path")));
        YuvFrame frame = new YuvFrame();
        frame.setSize(layout.getInt("width"), layout.getInt("height"));
        for (int i = 0; i < 3; i++) {
            JSONArray plane = layout.getJSONArray("planes").getJSONArray(i);
            frame.setPlane(i, bytes.position(plane.getInt(0)), plane.getInt(1), plane.getInt(2));
        }
        RgbImage upright = new RgbImage();
        frame.toRgb(layout.getInt("degrees"), layout.getBoolean("mirrored"), upright);
        return upright;
    }

    private static ByteBuffer map(Path file) throws IOException {
        try (FileChannel channel = FileChannel.open(file)) {
            return channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size());
        }
    }
}
