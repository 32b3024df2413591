<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Row"
    android:gravity="center_vertical" android:paddingHorizontal="0dp">

    <TextView android:id="@+id/name" style="@style/Text" android:layout_width="0dp" android:layout_weight="1"
        android:textColor="?android:textColorPrimary" android:textSize="17sp" />
    <TextView android:id="@+id/faces" style="@style/Text" android:layout_width="wrap_content" />
    <Button android:id="@+id/delete" style="?android:borderlessButtonStyle" android:layout_width="wrap_content"
        android:layout_height="wrap_content" android:text="@string/delete" android:textAllCaps="false"
        android:textColor="@color/unknown" />
</LinearLayout>
