<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Screen">

    <TextView style="@style/Text.Title" android:text="@string/people" />
    <TextView android:id="@+id/nobody" style="@style/Text" android:layout_weight="1" android:text="@string/nobody" />
    <ListView android:id="@+id/list" android:layout_width="match_parent" android:layout_height="0dp"
        android:layout_weight="1" />
    <TextView android:id="@+id/message" style="@style/Text.Message" />

    <LinearLayout style="@style/Row">
        <Button android:id="@+id/import_gallery" style="@style/Action" android:text="@string/import_gallery" />
        <Button android:id="@+id/export_gallery" style="@style/Action" android:text="@string/export_gallery" />
    </LinearLayout>
</LinearLayout>
