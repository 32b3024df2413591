package org.tfkd.core;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import org.json.JSONException;
import org.json.JSONObject;

/** A gallery's contents at one moment. */
final class Snapshot {
    static final int APPLICATION_ID = 0x74666b64; // "tfkd"
    static final int FORMAT_VERSION = 1;

    final List<String> names = new ArrayList<>();
    final List<float[]> embeddings = new ArrayList<>();
    /** Null in a blank file. */
    String fingerprint;
    /** The gallery's own calibration, as JSON, and its thresholds. Both are null when it has none. */
    String calibration;
    Thresholds thresholds;

    Snapshot(Database database) {
        if (number(database, "SELECT count(*) FROM sqlite_master") == 0) {
            return;
        }
        if (number(database, "PRAGMA application_id") != APPLICATION_ID) {
            throw new TfkdException("That file is another program's database. Give a tfkd gallery.");
        }
        if (number(database, "PRAGMA user_version") > FORMAT_VERSION) {
            throw new TfkdException("The gallery was written by a newer tfkd. Update the app to use it.");
        }
        try {
            Object[] model = database.query("SELECT fingerprint, embedding_size, calibration FROM model").get(0);
            fingerprint = (String) model[0];
            calibration = (String) model[2];
            thresholds = calibration == null ? null : new Thresholds(new JSONObject(calibration));
            for (Object[] row : database.query("SELECT name, embedding FROM faces ORDER BY id")) {
                names.add((String) row[0]);
                embeddings.add(decode((byte[]) row[1], ((Number) model[1]).intValue()));
            }
        } catch (JSONException | ClassCastException | IndexOutOfBoundsException error) {
            throw new TfkdException("The gallery is damaged. Copy it again, or enrol everyone anew.", error);
        }
    }

    /** Gives `face` the name and the cosine of the closest row; null and -1 when there is none. */
    void search(float[] embedding, Face face) {
        face.name = null;
        face.score = -1;
        for (int row = 0; row < names.size(); row++) {
            float[] known = embeddings.get(row);
            float score = 0;
            for (int i = 0; i < embedding.length; i++) {
                score += known[i] * embedding[i];
            }
            if (score > face.score) {
                face.name = names.get(row);
                face.score = score;
            }
        }
    }

    static byte[] encode(float[] embedding) {
        ByteBuffer blob = ByteBuffer.allocate(Float.BYTES * embedding.length).order(ByteOrder.LITTLE_ENDIAN);
        blob.asFloatBuffer().put(embedding);
        return blob.array();
    }

    private static float[] decode(byte[] blob, int size) {
        if (blob.length != (long) Float.BYTES * size) {
            throw new IndexOutOfBoundsException("An embedding of " + blob.length + " bytes");
        }
        float[] embedding = new float[size];
        ByteBuffer.wrap(blob).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(embedding);
        return embedding;
    }

    private static long number(Database database, String sql) {
        return ((Number) database.query(sql).get(0)[0]).longValue();
    }
}
