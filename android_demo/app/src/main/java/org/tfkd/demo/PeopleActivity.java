package org.tfkd.demo;

import android.app.AlertDialog;
import android.content.DialogInterface;
import android.content.Intent;
import android.net.Uri;
import android.os.Bundle;
import android.view.View;
import android.view.ViewGroup;
import android.widget.ArrayAdapter;
import android.widget.ListView;
import android.widget.TextView;
import java.io.IOException;
import java.util.Map;

/** Who is enrolled. It works without the model, so that another model's people can still be deleted. */
public final class PeopleActivity extends Screen {
    private static final int IMPORT = 1;
    private static final int EXPORT = 2;

    private ArrayAdapter<Map.Entry<String, Integer>> rows;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        setContentView(R.layout.people);
        listenTo(R.id.import_gallery, R.id.export_gallery);
        rows = new ArrayAdapter<Map.Entry<String, Integer>>(this, R.layout.person, R.id.name) {
            @Override
            public View getView(int position, View recycled, ViewGroup parent) {
                View row = super.getView(position, recycled, parent);
                String name = getItem(position).getKey();
                int faces = getItem(position).getValue();
                row.<TextView>findViewById(R.id.name).setText(name);
                row.<TextView>findViewById(R.id.faces)
                        .setText(getResources().getQuantityString(R.plurals.faces, faces, faces));
                row.findViewById(R.id.delete).setTag(name);
                row.findViewById(R.id.delete).setOnClickListener(PeopleActivity.this);
                return row;
            }
        };
        ListView list = findViewById(R.id.list);
        list.setAdapter(rows);
        list.setEmptyView(findViewById(R.id.nobody));
        refresh();
    }

    @Override
    public void onClick(View button) {
        if (button.getId() == R.id.delete) {
            confirmDeletion((String) button.getTag());
        } else if (button.getId() == R.id.import_gallery) {
            pick("*/*", IMPORT);
        } else {
            Intent intent = new Intent(Intent.ACTION_CREATE_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE);
            intent.setType("application/octet-stream").putExtra(Intent.EXTRA_TITLE, Engine.GALLERY);
            startActivityForResult(intent, EXPORT);
        }
    }

    @Override
    void onPicked(final int request, final Uri file) {
        new Report() {
            @Override
            String work(Engine engine) throws IOException {
                if (request == IMPORT) {
                    engine.importGallery(file);
                    return getString(R.string.imported);
                }
                engine.exportGallery(file);
                return getString(R.string.exported);
            }
        }.start();
        refresh();
    }

    private void confirmDeletion(final String name) {
        new AlertDialog.Builder(this)
                .setMessage(getString(R.string.ask_delete, name))
                .setNegativeButton(android.R.string.cancel, null)
                .setPositiveButton(R.string.delete, new DialogInterface.OnClickListener() {
                    @Override
                    public void onClick(DialogInterface dialog, int button) {
                        delete(name);
                    }
                })
                .show();
    }

    private void delete(final String name) {
        new Report() {
            @Override
            String work(Engine engine) {
                engine.gallery().remove(name);
                return getString(R.string.deleted, name);
            }
        }.start();
        refresh();
    }

    private void refresh() {
        new Job<Map<String, Integer>>() {
            @Override
            Map<String, Integer> work(Engine engine) {
                return engine.gallery().people();
            }

            @Override
            void done(Map<String, Integer> people) {
                rows.clear();
                rows.addAll(people.entrySet());
            }
        }.start();
    }
}
