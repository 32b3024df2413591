package org.tfkd.core;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;
import static org.tfkd.core.Fakes.assertRefused;

import java.io.File;
import java.nio.file.Files;
import java.util.Collections;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

public class GalleryTest {
    private static final float[] FACE = {0.6f, 0.8f};
    private static final float[] OTHER_FACE = {1, 0};

    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    private final ModelInfo model = Fakes.info("first");
    private File file;
    private Database database;
    private Gallery gallery;

    @Before
    public void open() throws Exception {
        file = folder.newFile();
        database = new JdbcDatabase(file);
        gallery = new Gallery(database);
    }

    @Test
    public void namesComeBackUnchangedAndAFaceIsKeptOnce() throws Exception {
        String name = "=O'Neil\"; DROP TABLE faces; <b>李 😀";
        gallery.add(model, name, FACE);
        gallery.add(model, name, FACE);
        gallery.add(model, name, OTHER_FACE);
        assertEquals(Collections.singletonMap(name, 2), new Gallery(new JdbcDatabase(file)).people());
    }

    @Test
    public void aBadNameChangesNothing() {
        for (String name : new String[] {"", "  ", "a\0", "\ud800", String.join("", Collections.nCopies(1001, "a"))}) {
            assertRefused("name", () -> gallery.add(model, name, FACE));
        }
        assertEquals(0, file.length());
    }

    @Test
    public void removalLeavesNoTrace() throws Exception {
        gallery.add(model, "Zoe\u0308 Secret", FACE);
        gallery.add(model, "Stays", OTHER_FACE);
        gallery.remove("Zo\u00eb Secret");
        String bytes = new String(Files.readAllBytes(file.toPath()), ISO_8859_1);
        assertTrue(bytes.contains("Stays"));
        assertFalse(bytes.contains("Secret") || bytes.contains(new String(Snapshot.encode(FACE), ISO_8859_1)));
        assertEquals(1, folder.getRoot().list().length);
    }

    @Test
    public void anotherModelIsRefusedUntilNobodyIsLeft() {
        ModelInfo second = Fakes.info("second");
        gallery.add(model, "Ada", FACE);
        assertRefused("another model", () -> gallery.add(second, "Bob", FACE));
        gallery.remove("Ada");
        gallery.add(second, "Bob", FACE);
        assertRefused("another model", () -> gallery.of(model));
    }

    @Test
    public void anImportAddsPeopleAndBringsItsCalibration() throws Exception {
        Database otherDatabase = new JdbcDatabase(folder.newFile());
        assertRefused("Nobody", () -> gallery.addAll(model, new Gallery(otherDatabase)));
        new Gallery(otherDatabase).add(model, "Bob", OTHER_FACE);
        otherDatabase.execute("UPDATE model SET calibration = ?", Fakes.CALIBRATION.replace("0.3", "0.4"));
        assertRefused("another model", () -> gallery.addAll(Fakes.info("second"), new Gallery(otherDatabase)));
        gallery.add(model, "Ada", FACE);
        gallery.addAll(model, new Gallery(otherDatabase));
        assertEquals("{Ada=1, Bob=1}", gallery.people().toString());
        assertEquals(0.4, gallery.of(model).thresholds.cosine(0.01), 1e-12);
    }

    @Test
    public void damagedNewerAndForeignFilesAreRefused() {
        gallery.add(model, "Ada", FACE);
        database.execute("UPDATE faces SET embedding = x'00'");
        assertRefused("damaged", () -> new Gallery(database));
        database.execute("PRAGMA user_version = 2");
        assertRefused("newer tfkd", () -> new Gallery(database));
        database.execute("PRAGMA application_id = 0");
        assertRefused("another program", () -> new Gallery(database));
    }
}
