<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp" android:height="48dp" android:viewportWidth="48" android:viewportHeight="48">
    <path android:fillColor="#14181C" android:pathData="M0,0h48v48h-48z" />
    <path
        android:pathData="M10,17v-7h7M31,10h7v7M38,31v7h-7M17,38h-7v-7M19,20v2M29,20v2M18,28q6,6 12,0"
        android:strokeColor="@color/known" android:strokeLineCap="round" android:strokeWidth="2.5" />
</vector>
