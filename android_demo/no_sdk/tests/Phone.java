package org.tfkd.demo;

import static org.junit.Assert.assertTrue;
import static org.junit.Assume.assumeTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.Activity;
import android.app.AlertDialog;
import android.content.Intent;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.graphics.ImageFormat;
import android.graphics.SurfaceTexture;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.display.DisplayManager;
import android.net.Uri;
import android.os.Looper;
import android.util.Size;
import android.view.TextureView;
import android.view.View;
import android.widget.TextView;
import dalvik.system.CloseGuard;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.After;
import org.junit.Before;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.android.controller.ActivityController;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;
import org.robolectric.shadows.ShadowAlertDialog;
import org.robolectric.shadows.ShadowCameraCharacteristics;
import org.robolectric.shadows.StreamConfigurationMapBuilder;
import org.robolectric.util.ReflectionHelpers;
import org.tfkd.core.ModelInfo;

/** A simulated phone, and a user's gestures on it. */
@RunWith(RobolectricTestRunner.class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
@Config(sdk = 35, qualifiers = "w390dp-h640dp-hdpi")
public abstract class Phone {
    static final String CAMERA = android.Manifest.permission.CAMERA;
    static final File BUILD = new File(System.getenv("ANDROID_BUILD"));

    App app;

    @Before
    public void addCameras() {
        CloseGuard.setEnabled(false); // the app holds its gallery until its process ends
        app = (App) RuntimeEnvironment.getApplication();
        CameraManager manager = app.getSystemService(CameraManager.class);
        for (String id : new String[] {"back", "front"}) {
            StreamConfigurationMapBuilder streams = StreamConfigurationMapBuilder.newBuilder();
            for (Size size : new Size[] {new Size(1920, 1080), new Size(640, 480), new Size(320, 240)}) {
                streams.addOutputSize(size).addOutputSize(ImageFormat.YUV_420_888, size);
            }
            CameraCharacteristics traits = ShadowCameraCharacteristics.newCameraCharacteristics();
            boolean front = id.equals("front");
            shadowOf(traits).set(CameraCharacteristics.LENS_FACING, front ? 0 : 1);
            shadowOf(traits).set(CameraCharacteristics.SENSOR_ORIENTATION, front ? 270 : 90);
            shadowOf(traits).set(CameraCharacteristics.SCALER_STREAM_CONFIGURATION_MAP, streams.build());
            shadowOf(manager).addCamera(id, traits);
        }
    }

    @After
    public void freeModels() {
        settle();
        app.engine.close();
    }

    static void needDetector() {
        assumeTrue("needs the detector in TFKD_MODELS", new File(BUILD, "assets/detector.tflite").exists());
    }

    ModelInfo info() {
        return ModelInfo.read(app.engine.student());
    }

    void settle() {
        for (int round = 0; round < 3; round++) {
            shadowOf(Looper.getMainLooper()).idle();
            shadowOf(app.worker.getLooper()).idle();
        }
    }

    <T extends Screen> T open(Class<T> kind) {
        T screen = Robolectric.buildActivity(kind).setup().get();
        settle();
        return screen;
    }

    ActivityController<CameraActivity> startCamera() {
        shadowOf(app).grantPermissions(CAMERA);
        ActivityController<CameraActivity> controller = Robolectric.buildActivity(CameraActivity.class).setup();
        TextureView preview = controller.get().findViewById(R.id.preview);
        preview.setSurfaceTexture(new SurfaceTexture(0));
        controller.get().onSurfaceTextureAvailable(preview.getSurfaceTexture(), 0, 0);
        settle();
        return controller;
    }

    /** Shows `picture` to the front camera, whose sensor lies on its side, and returns the names on the screen. */
    List<String> film(CameraActivity camera, Bitmap picture) {
        app.worker.post(() -> camera.live.show(Drawn.frame(Drawn.turned(picture, 90))));
        settle();
        return camera.<Overlay>findViewById(R.id.overlay).names;
    }

    static CameraDevice device(CameraActivity camera) {
        return ReflectionHelpers.getField(ReflectionHelpers.getField(camera, "camera"), "device");
    }

    List<Integer> frameDegreesAtEachTurn(CameraActivity camera) {
        List<Integer> degrees = new ArrayList<>();
        for (int turns = 0; turns < 4; turns++) {
            shadowOf(app.getSystemService(DisplayManager.class).getDisplay(0)).setRotation(turns);
            settle();
            degrees.add(ReflectionHelpers.getField(camera.live, "degrees"));
        }
        return degrees;
    }

    void click(Screen screen, int button) {
        screen.findViewById(button).performClick();
        settle();
    }

    /** Types `name`, unless it is null, and confirms the dialog. */
    void answer(String name) {
        AlertDialog dialog = ShadowAlertDialog.getLatestAlertDialog();
        if (name != null) {
            dialog.<TextView>findViewById(R.id.name).setText(name);
        }
        dialog.getButton(AlertDialog.BUTTON_POSITIVE).performClick();
        settle();
    }

    void pick(Screen screen, int button, File file) {
        click(screen, button);
        Intent request = shadowOf(screen).getNextStartedActivity();
        shadowOf(screen).receiveResult(request, Activity.RESULT_OK, new Intent().setData(Uri.fromFile(file)));
        settle();
    }

    File file(byte[] content) throws IOException {
        return Files.write(Files.createTempFile(app.getCacheDir().toPath(), null, null), content).toFile();
    }

    File jpeg(Bitmap picture) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        picture.compress(Bitmap.CompressFormat.JPEG, 95, bytes);
        return file(bytes.toByteArray());
    }

    static void assertSays(String text, Screen screen) {
        String message = screen.<TextView>findViewById(R.id.message).getText().toString();
        assertTrue(message, message.contains(text));
    }

    void render(Screen screen, String name) throws IOException {
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(1));
        View root = screen.getWindow().getDecorView();
        root.jumpDrawablesToCurrentState();
        Bitmap picture = Bitmap.createBitmap(root.getWidth(), root.getHeight(), Bitmap.Config.ARGB_8888);
        root.draw(new Canvas(picture));
        try (FileOutputStream out = new FileOutputStream(new File(BUILD, name + ".png"))) {
            picture.compress(Bitmap.CompressFormat.PNG, 100, out);
        }
    }
}
