"""Running a recorded agent again, from its recording alone."""
