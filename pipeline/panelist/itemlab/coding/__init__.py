"""Items' formal and linguistic characteristics: counted, judged, corrected and compared."""
