from datastreams import capture

notes = capture("note", topic="notes", all_columns=True)
