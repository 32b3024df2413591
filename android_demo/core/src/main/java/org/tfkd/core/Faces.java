package org.tfkd.core;

import java.util.ArrayList;
import java.util.Comparator;

/** A list that reuses its `Face` objects, so that a video allocates nothing. Copy what you keep past the next frame. */
public final class Faces {
    private final ArrayList<Face> pool = new ArrayList<>();
    private int count;

    public int count() {
        return count;
    }

    public Face get(int index) {
        if (index >= count) {
            throw new IndexOutOfBoundsException("Face " + index + " of " + count);
        }
        return pool.get(index);
    }

    /** The new face holds stale values. */
    Face add() {
        if (count == pool.size()) {
            pool.add(new Face());
        }
        return pool.get(count++);
    }

    void truncate(int newCount) {
        count = newCount;
    }

    /** Moves a face to an earlier place, keeping the order of the others. */
    void move(int from, int to) {
        pool.add(to, pool.remove(from));
    }

    /** Stable. `List.sort` would allocate. */
    void sort(Comparator<Face> order) {
        for (int next = 1; next < count; next++) {
            int place = next;
            while (place > 0 && order.compare(pool.get(next), pool.get(place - 1)) < 0) {
                place--;
            }
            move(next, place);
        }
    }
}
