"""The session, the selection and the job queue. No widgets."""
