package org.tfkd.core;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.tfkd.core.Fakes.assertRefused;

import com.sun.management.ThreadMXBean;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import org.junit.Before;
import org.junit.Test;

public class RecognizerTest {
    private final ModelInfo model = Fakes.info("a");
    private final RgbImage photo = new RgbImage().resize(150, 130);
    private Gallery gallery;
    private Recognizer recognizer;

    @Before
    public void open() throws Exception {
        gallery = new Gallery(new JdbcDatabase(new File(":memory:")));
        Embedder embedder = Embedder.open(model, Fakes.student(3, 4));
        recognizer = new Recognizer(embedder, Fakes.detector(), gallery, Recognizer.IDENTIFY_RATE);
    }

    @Test
    public void anchorsDecodeToABox() {
        Faces faces = recognizer.identify(photo);
        Face face = faces.get(0);
        assertEquals(1, faces.count());
        assertArrayEquals(new double[] {24, 16, 80, 96}, new double[] {face.left, face.top, face.width, face.height}, 1e-3);
        assertNull(face.name);
        assertEquals(-1, face.score, 0);
    }

    @Test
    public void theThresholdRisesWithTheGallery() {
        gallery.add(model, "Ada", new float[] {0.96f, -0.28f}); // cosine 0.352 to the photo
        assertEquals("Ada", recognizer.identify(photo).get(0).name);
        gallery.add(model, "Bob", new float[] {-1, 0});
        assertEquals(0.3 + 0.2 * Math.log10(2), recognizer.threshold(), 1e-12);
        assertNull(recognizer.identify(photo).get(0).name);
    }

    @Test
    public void enrolmentNeedsOneLargeFace() {
        Faces faces = new Faces();
        assertRefused("no face", () -> Recognizer.clearSubject(faces, photo));
        faces.add().setBox(75, 65, 47, 47);
        assertRefused("too small", () -> Recognizer.clearSubject(faces, photo));
        faces.add().setBox(75, 65, 61, 61);
        assertSame(faces.get(1), Recognizer.clearSubject(faces, photo));
        faces.get(1).setBox(75, 65, 60, 60);
        assertRefused("no single clear subject", () -> Recognizer.clearSubject(faces, photo));
    }

    @Test
    public void aFrameAllocatesNothing() {
        gallery.add(model, "Ada", recognizer.embedSubject(photo));
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        ByteBuffer plane = ByteBuffer.allocate(640 * 480);
        YuvFrame frame = new YuvFrame();
        long allocated = -1;
        for (int round = 0; round < 4; round++) {
            long before = threads.getThreadAllocatedBytes(Thread.currentThread().getId());
            long overhead = threads.getThreadAllocatedBytes(Thread.currentThread().getId()) - before;
            frame.setSize(640, 480);
            for (int i = 0; i < 3; i++) {
                plane.rewind();
                frame.setPlane(i, plane, 640, i == 0 ? 1 : 2);
            }
            frame.toRgb(90, false, photo);
            assertEquals("Ada", recognizer.identify(photo).get(0).name);
            allocated = threads.getThreadAllocatedBytes(Thread.currentThread().getId()) - before - 2 * overhead;
        }
        assertEquals(0, allocated);
    }
}
