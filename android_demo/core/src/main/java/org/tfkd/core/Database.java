package org.tfkd.core;

import java.io.Closeable;
import java.util.List;

/** One connection to an SQLite file, with a rollback journal. Android and JDBC each give one in a few lines. */
public interface Database extends Closeable {
    /** For statements without a result, `BEGIN`, `COMMIT` and `ROLLBACK` among them. */
    void execute(String sql, Object... arguments);

    /** Each value is a `Number`, a `String`, a `byte[]` or null. */
    List<Object[]> query(String sql);

    @Override
    void close();
}
