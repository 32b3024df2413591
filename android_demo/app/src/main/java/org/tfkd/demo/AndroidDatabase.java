package org.tfkd.demo;

import android.database.Cursor;
import android.database.DatabaseErrorHandler;
import android.database.sqlite.SQLiteDatabase;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import org.tfkd.core.Database;

/** The core's `Database` on Android's SQLite. Copy this class along with the core. */
final class AndroidDatabase implements Database, DatabaseErrorHandler {
    private final SQLiteDatabase database;

    AndroidDatabase(File file) {
        SQLiteDatabase.OpenParams options = new SQLiteDatabase.OpenParams.Builder()
                // Without the second flag, Android adds a table of its own.
                .setOpenFlags(SQLiteDatabase.CREATE_IF_NECESSARY | SQLiteDatabase.NO_LOCALIZED_COLLATORS)
                .setJournalMode("DELETE")
                .setErrorHandler(this)
                .build();
        database = SQLiteDatabase.openDatabase(file, options);
    }

    /** Android's own handler would delete the file. */
    @Override
    public void onCorruption(SQLiteDatabase damaged) {}

    @Override
    public void execute(String sql, Object... arguments) {
        database.execSQL(sql, arguments);
    }

    @Override
    public List<Object[]> query(String sql) {
        List<Object[]> rows = new ArrayList<>();
        try (Cursor cursor = database.rawQuery(sql, null)) {
            while (cursor.moveToNext()) {
                Object[] row = new Object[cursor.getColumnCount()];
                for (int column = 0; column < row.length; column++) {
                    row[column] = value(cursor, column);
                }
                rows.add(row);
            }
        }
        return rows;
    }

    private static Object value(Cursor cursor, int column) {
        switch (cursor.getType(column)) {
            case Cursor.FIELD_TYPE_INTEGER:
                return cursor.getLong(column);
            case Cursor.FIELD_TYPE_BLOB:
                return cursor.getBlob(column);
            default:
                return cursor.getString(column);
        }
    }

    @Override
    public void close() {
        database.close();
    }
}
